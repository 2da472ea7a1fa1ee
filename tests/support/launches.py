"""Running the recorded launches and edits of CK, and holding the results against the records."""

import functools
import gzip
import hashlib
import json
import runpy
from pathlib import Path

import numpy as np

import layoutalg as la
from layoutalg import cpp
from layoutalg.program.dtypes import numpy_dtype
from tests.support.ck import CACHE, ck_include

DATA = Path(__file__).parent.parent / "reference" / "cpp_kernels"
REFERENCES = runpy.run_path(str(DATA / "references.py"))


def records(name):
    with gzip.open(DATA / f"{name}.jsonl.gz", "rt") as lines:
        return [json.loads(line) for line in lines]


def configuration(record):
    edit = (record["file"], record["line"], json.dumps(record["edit"])) if "edit" in record else None
    return record["instance"], record["target"], json.dumps(record["defines"]), edit


@functools.lru_cache(maxsize=4)
def compiled(configuration, compiler, optimised=True):
    return _read(configuration, compiler=compiler, optimised=optimised)


def _read(configuration, **options):
    instance, target, defines, edit = configuration
    return cpp.read_launch(
        DATA / "instances" / f"{instance}.cpp",
        defines=json.loads(defines),
        include_dirs=[*([edited(*edit)] if edit else []), ck_include()],
        target=target,
        **options,
    )


def edited(file, line, edit):
    """An include folder that holds the one edited header, at a fixed place so that its IR can be cached."""
    folder = CACHE / "edits" / hashlib.sha256(f"{file}{line}{edit}".encode()).hexdigest()[:12]
    lines, edit = (ck_include() / file).read_text().split("\n"), json.loads(edit)
    assert "delete_line" in edit or lines[line - 1].count(edit["replace"][0]) == 1
    lines[line - 1] = "" if "delete_line" in edit else lines[line - 1].replace(*edit["replace"])
    if not (folder / file).exists():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text("\n".join(lines))
    return folder


def arrays_of(record):
    arrays = {}
    for name, buffer in record["buffers"].items():
        init, index = buffer["init"], np.arange(buffer["size"], dtype=np.uint64)
        if "fill" in init:
            numbers = np.full(buffer["size"], init["fill"])
        else:
            hashed = (index + 1 + 7919 * init["seed"]) ** 2 * 2654435761 % 2**32 >> 16
            numbers = init["low"] + hashed.astype(np.int64) % (init["high"] - init["low"] + 1)
        arrays[name] = numbers.astype(numpy_dtype(buffer["dtype"]))
    return arrays


def require_kinds(run, recorded):
    """A load of unwritten LDS is either of two kinds, and may come with any other fault."""
    kinds = {fault.kind for fault in run.faults}
    wanted = {
        "out_of_bounds" if "outside" in name else "race" for name in recorded if "unwritten" not in name
    }
    allowed = wanted | ({"race", "uninitialised"} if "lds_load_unwritten" in recorded else set())
    assert wanted <= kinds <= allowed and bool(kinds) == bool(recorded), f"recorded {list(recorded)}\n{run}"


def sha256(array):
    return hashlib.sha256(array.tobytes()).hexdigest()


def check_launch(record, compiler, optimised=True):
    arrays = arrays_of(record)
    run = compiled(configuration(record), compiler, optimised).subs(record["sizes"]).run(**arrays)
    assert (list(run.grid), list(run.block), run.supported) == (
        record["grid"],
        record["block"],
        record["supported"],
    )
    require_kinds(run, record["faults"])
    for name, output in record["outputs"].items() if not record["depends_on"] else ():
        if "sha256" in output:
            assert sha256(arrays[name]) == output["sha256"], name
        else:
            wanted, within = np.array(output["values"], float), output["tolerance"]
            np.testing.assert_allclose(arrays[name].astype(float), wanted, within["rel"], within["abs"])
    return run


def is_right(record, arrays):
    wanted = {name: array.astype(float).tolist() for name, array in arrays_of(record).items()}
    reference = REFERENCES[record["reference"]]
    names = reference.__code__.co_varnames[: reference.__code__.co_argcount]
    reference(*((wanted | record["sizes"])[name.removesuffix("_")] for name in names))
    return all(np.allclose(arrays[name].astype(float), wanted[name], 2e-3, 2e-3) for name in arrays)


def check_mutant(record, compiler, optimised=True):
    arrays = arrays_of(record)
    run = compiled(configuration(record), compiler, optimised).subs(record["sizes"]).run(**arrays)
    require_kinds(run, record["faults"])
    assert (bool(run.faults) or not is_right(record, arrays)) == record["broken"]
    if "output_sha256" in record:
        assert record["output_sha256"] in map(sha256, arrays.values())
    return run


def with_reference(record):
    """The launch of a question, a recorded launch or an edit, with its reference and its sizes."""
    built = configuration({"target": "gfx942"} | record)
    return _read(built, reference=REFERENCES[record["reference"]], compiler="ziglang").subs(record["sizes"])


def answer(question, **options):
    launch = with_reference(question).assuming(*question["assume"])
    return (la.audit if question["audit"] else la.check)(launch, **options)
