"""CK's kernels against what CK itself computed. CI takes a sample; `pytest -m campaign` takes the rest."""

import shutil

import pytest

from tests.support.launches import check_launch, check_mutant, configuration, records

WHEEL, DEBIAN = "ziglang", "clang-19"
# Besides the first configuration of each instance with the wheel's clang.
ALSO_IN_CI = {
    *((name, WHEEL) for name in ("batched_transpose-17", "fault_async_not_awaited-02")),
    *((f"mutant-{number}", WHEEL) for number in ("16", "18", "25")),
    *((name, DEBIAN) for name in ("device_permute-01", "fault_async_not_awaited-01")),
}


def cases():
    groups = {}
    for record in records("launches") + records("mutants"):
        groups.setdefault(configuration(record), []).append(record)
    firsts = {group[0]["instance"]: group[0]["id"] for group in reversed(groups.values())}
    for compiler in (WHEEL, DEBIAN):
        for group in groups.values():
            name = group[0]["id"]
            in_ci = (name, compiler) in ALSO_IN_CI or (compiler == WHEEL and name in firsts.values())
            marks = [pytest.mark.campaign] * (not in_ci)
            if compiler == DEBIAN:
                marks.append(pytest.mark.skipif(not shutil.which(DEBIAN), reason="clang-19 is not installed"))
            if compiler == WHEEL or group[0]["target"] == "gfx942":
                yield pytest.param(group, compiler, id=f"{name}-{compiler}", marks=marks)


@pytest.mark.parametrize(("group", "compiler"), list(cases()))
def test_as_recorded(group, compiler):
    for record in group:
        (check_mutant if "edit" in record else check_launch)(record, compiler)
