"""Proving CK's GEMM and attention for all shapes, against compiling them: `python -m tests.benchmarks.proof`.

Times are CPU times, with those of clang and z3. Exits 1 if a proof takes more than its share.
"""

import json
import os
import sys
import tempfile

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads spin, which counts as CPU time

import layoutalg as la
from layoutalg.expr import solver
from layoutalg.expr.budget import Budget
from layoutalg.verify.trusted.replay import replay
from tests.support.launches import records, with_reference


def timed(work):
    start = sum(os.times()[:4])
    result = work()
    for process in solver._idle.pop(os.getpid(), []):  # a child's time counts once it has ended
        process.kill()
        process.wait()
    return result, sum(os.times()[:4]) - start


MOST = {"gemm_compv3-q10": 1, "fmha_fwd-q33": 3, "fmha_fwd-q35": 3, "fmha_fwd-q36": 3}  # times the compiler's


def ratio_of(question):
    ask = la.audit if question["audit"] else la.check
    with tempfile.TemporaryDirectory() as os.environ["LAYOUTALG_CACHE"]:
        launch, compiling = timed(lambda: with_reference(question))
        report, proving = timed(lambda: ask(launch.assuming(*question["assume"])))
    stored = json.loads(report.certificate.to_json())["certificates"]
    verdicts, replaying = timed(lambda: [replay(record, Budget()) for record in stored])
    assert all(verdicts)
    print(
        f"{question['id']}: compile {compiling:.1f} s; "
        f"prove {proving:.1f} s, {proving / compiling:.2f} times that"
    )
    print(f"replay {replaying:.1f} s, of {len(stored)} cases in {len(report.certificate.to_json()):,} bytes")
    return proving / compiling


def main():
    ratios = {each["id"]: ratio_of(each) for each in records("questions") if each["id"] in MOST}
    return int(any(ratios[name] > MOST[name] for name in MOST))


if __name__ == "__main__":
    sys.exit(main())
