"""`layoutalg.toml`: what it lists is checked, and what is wrong with it is told at its line."""

import pytest

from tests.project.support import NO_LAYOUT, SWEPT, plain, rows


def settings(document):
    return [(each["target"], *each["bindings"].values(), each["status"]) for each in document["reports"]]


def test_rows_go_together_and_are_crossed_with_targets(repository):
    repository.write(policy_hpp=rows("32"), layoutalg_toml='target = ["gfx942", "gfx1100"]' + SWEPT)
    status, document = repository.document()
    assert (status, document["passed"]) == (1, False)
    assert settings(document) == [
        (target, *row)
        for target in ("gfx942", "gfx1100")
        for row in (("128", "32", "proved"), ("256", "64", "refuted"))
    ]


def test_a_list_is_a_sweep_and_the_command_line_has_the_last_word(repository):
    text = (
        'define = { kM = 4 }\n[[check]]\nfile = "policy.hpp"\nrows = [{ kK = [8, 16] }, { kK = 2, kM = 1 }]'
    )
    repository.write(policy_hpp=rows(), layoutalg_toml=text)
    assert [each["shape"] for each in repository.document()[1]["reports"]] == ["(4, 8)", "(4, 16)", "(1, 2)"]
    reports = repository.document("-DkK=3", "--target", "gfx90a")[1]["reports"]
    assert [(each["shape"], each["target"]) for each in reports] == [
        ("(4, 3)", "gfx90a"),
        ("(1, 3)", "gfx90a"),
    ]


@pytest.mark.parametrize(("folder", "arguments"), [("a/b", []), (".", ["a"]), (".", ["a/layoutalg.toml"])])
def test_paths_are_relative_to_the_file(repository, monkeypatch, folder, arguments):
    policy = '#include "pitch.hpp"\n' + rows("kK + kPitch")
    repository.write(a__policy_hpp=policy, a__b__pitch_hpp="constexpr int kPitch = -1;")
    repository.write(a__layoutalg_toml='include = ["b"]' + SWEPT)
    monkeypatch.chdir(folder)
    status, out, _ = repository.check(*arguments)
    assert status == 1 and "the stride 31 is less than the 32" in out and str(repository.root) not in out


def test_requirements_for_each_function(repository):
    both = plain(4, "MakeWindows") + plain(9, "MakePadded")
    check = '[[check]]\nfile = "policy.hpp"\ntile = [8, 8]\n[check.require]\n'
    repository.write(policy_hpp=both, layoutalg_toml=check + '"*Padded" = "injective"')
    assert repository.check()[0] == 0
    repository.write(layoutalg_toml=check + '"*Padded" = "bijective"')
    assert [each["status"] for each in repository.document()[1]["reports"]] == ["proved", "refuted"]
    repository.write(layoutalg_toml=check + 'MakePaded = "bijective"')
    status, _, err = repository.check()
    assert status == 2 and "layoutalg.toml:1: no layout is named MakePaded; there are MakePadded" in err


@pytest.mark.parametrize(
    ("text", "expect", "status"),
    [
        (plain(4), "refuted", 0),
        (plain(8), "refuted", 1),
        (plain("kUnbound"), "refuted", 3),
        (plain("kUnbound"), "unknown", 0),
        (plain(4), "unknown", 1),
        (plain(8), "unknown", 1),
    ],
)
def test_an_expected_failure_must_still_fail(repository, text, expect, status):
    text = text.replace("constexpr auto", "template <int kUnbound> constexpr auto") if "kUn" in text else text
    repository.write(policy_hpp=text, layoutalg_toml=f'[[check]]\nfile = "policy.hpp"\nexpect = "{expect}"')
    found, out, _ = repository.check()
    assert found == status and ("as expected" in out) == (status == 0)
    assert ("remove `expect`" in out) == (text == plain(8))


def test_exclusions_take_files_folders_and_layouts(repository):
    repository.write(
        src__a_hpp=plain(8) + plain(4, "MakeOldLds"), src__old__b_hpp=plain(4), src__c_hpp=plain(4)
    )
    check = '[[check]]\nfile = "src"\n'
    repository.write(layoutalg_toml='exclude = ["src/old", "*/c.hpp"]\n' + check + 'exclude = "MakeOld*"')
    status, document = repository.document()
    assert (status, [each["name"] for each in document["reports"]]) == (0, ["MakeLds"])
    assert document["notes"] == ["excluded: MakeOldLds"]


def test_a_named_file_must_hold_a_layout_and_the_others_are_still_checked(repository):
    both = '[[check]]\nfile = "none.hpp"\n[[check]]\nfile = "*.hpp"'
    repository.write(none_hpp=NO_LAYOUT, good_hpp=plain(), layoutalg_toml=both)
    status, out, err = repository.check()
    assert status == 2 and "layoutalg.toml:1: none.hpp holds no descriptor" in err and "1 proved" in out


def test_a_row_that_cannot_be_evaluated_fails_the_run(repository):
    repository.write(policy_hpp=rows(), layoutalg_toml=SWEPT.replace("kM = 256", "km = 256"))
    status, out, err = repository.check()
    assert status == 2 and "add -D kM=INT" in err and "km was not read" in err
    assert out.startswith("FAILED") and "1 proved, 1 unknown" in out


def test_options_override_the_file(repository):
    repository.write(src__a_hpp=plain(), src__old__b_hpp=plain(4))
    repository.write(layoutalg_toml='[[check]]\nfile = "src"\nvector = 8')
    runs = "", "--exclude src/old", "--exclude src/old --vector 16", "--function MakeLds"
    assert [repository.check(*each.split())[0] for each in runs] == [1, 0, 1, 2]


def test_an_assumption_at_the_top_is_for_what_has_its_sizes(repository, monkeypatch):
    symbolic = "auto d = make_naive_tensor_descriptor(make_tuple(M, K), make_tuple(K, 1), number<8>{}, I1);"
    text = 'assume = "K % 8 == 0"\nexclude = "*_gen.hpp"\n[[check]]\nfile = "."'
    files = {"a_hpp": symbolic, "b_hpp": plain(), "c_gen_hpp": plain(4), "layoutalg_toml": text}
    repository.write(**{f"[v2]__{name}": each for name, each in files.items()})
    monkeypatch.chdir("[v2]")
    assert repository.check()[1].endswith("2 configurations: 2 proved\n")


CHECK = '[[check]]\nfile = "policy.hpp"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no [[check]]"),
        ("\n\ntarget = gfx942", "toml:3: Invalid value"),
        ("\ntimeout =\u00a05", "\n    timeout =\\xa05"),
        ('\ntargets = ["gfx942"]', "toml:2: there is no key 'targets'; did you mean target?"),
        ('launch = "launch"', "it belongs in a [[check]]"),
        ('[check]\nfile = "policy.hpp"', "toml:1: check: expected a list of tables"),
        ("[[check]]\nrequire = []", "toml:1: this check has no file"),
        (CHECK + CHECK + 'require = ["injectve"]', "toml:5: require: cannot require 'injectve'"),
        (CHECK + 'target = "gfx9"', "toml:3: target: "),
        (CHECK + "target = []", "expected at least one"),
        (CHECK + "rows = []", "toml:3: rows: expected a list of tables"),
        (CHECK + "rows = [{ kM = [] }]", "expected a table of names and their values"),
        (CHECK + "rows = [{ kM = 2026-01-01 }]", "expected a number, true, false or C++ text"),
        (
            CHECK + f"define = {{ {', '.join(f'{n} = {list(range(20))}' for n in 'abcdefgh')} }}",
            "over the limit",
        ),
        (CHECK + 'audit = "yes"', "expected true or false"),
        (CHECK + 'expect = "fail"', 'expected "proved", "refuted" or "unknown"'),
        (CHECK + 'reference = "references.py"', "expected FILE.py::NAME"),
        (CHECK + "audit = true\nblock_size = 64", "toml:4: block-size is about layouts"),
        (CHECK + "timeout = -1", "a positive number of seconds"),
        (CHECK + 'vector = "wide"', "--vector is 'wide'"),
        (CHECK + "block-size = { MakeLds = 64 }", "block-size asks nothing of MakeLds"),
        (
            '[[check]]\nfile = "*.hpp"\nexclude = "Make*"\nexpect = "refuted"',
            "none of its files has a layout",
        ),
        ('include = ["ck"]\n' + CHECK, "toml:1: include: there is no folder ck"),
        ('[[check]]\nfile = "polcy.hpp"', "toml:2: file: there is no polcy.hpp"),
        ("a = " + "[" * 5000, "nests its lists or tables too deeply"),
        (CHECK.encode("utf-16"), "save it as UTF-8"),
    ],
    ids=lambda each: str(each)[-30:],
)
def test_a_bad_file_is_refused_at_its_line(repository, text, message):
    repository.write(policy_hpp=plain(), layoutalg_toml=text)
    status, _, err = repository.check()
    assert status == 2 and message in err


def test_a_file_as_windows_saves_it(repository):
    text = "\ufeff# r\u00e8gles\n" + SWEPT.replace(" = ", "\t=\t")
    repository.write(policy_hpp=rows(), layoutalg_toml=text.replace("\n", "\r\n"))
    assert repository.check()[1].endswith("2 configurations: 2 proved\n")


def test_an_extension_in_capitals(repository):
    repository.write(policy_hpp=rows(), CHECKS_TOML=SWEPT)
    assert repository.check("CHECKS.TOML")[1].endswith("2 configurations: 2 proved\n")


def test_with_no_file_and_no_argument_it_says_so(repository):
    status, _, err = repository.check()
    assert status == 2 and "there is no layoutalg.toml" in err


def test_the_summary_fits_one_screen(repository):
    files = {f"p{n}_hpp": plain(4 + n % 5) for n in range(30)}
    repository.write(**files, layoutalg_toml="".join(f'[[check]]\nfile = "p{n}.hpp"\n' for n in range(30)))
    status, out, _ = repository.check()
    assert status == 1 and len(out.splitlines()) <= 24
    assert "p0.hpp:5: MakeLds: injective" in out and out.endswith("30 configurations: 6 proved, 24 refuted\n")
    assert repository.check("--verbose")[1].count("  for      gfx942") == 30


STEPS = """using namespace ck_tile;
constexpr auto a_base = make_naive_tensor_descriptor(make_tuple(number<8>{}, number<8>{}),
                                                     make_tuple(number<7>{}, number<1>{}));
constexpr auto a_row = transform_tensor_descriptor(
    a_base, make_tuple(make_freeze_transform(number<0>{}), make_pass_through_transform(number<8>{})),
    make_tuple(sequence<0>{}, sequence<1>{}), make_tuple(sequence<>{}, sequence<0>{}));
"""


@pytest.mark.parametrize(("pattern", "status"), [("a_base", 1), ("*base", 1), ("a_*", 0), ("*", 0)])
def test_a_step_towards_a_layout_is_asked_only_what_names_it(repository, pattern, status):
    project = f'[[check]]\nfile = "a.hpp"\nrequire = {{ "{pattern}" = ["injective"] }}'
    repository.write(a_hpp=STEPS, layoutalg_toml=project)
    assert repository.check()[0] == status


def test_a_name_that_is_gone_is_missed_in_an_inline_table_too(repository):
    project = 'check = [{ file = "a.hpp", require = { MakeOld = ["injective"] } }, { file = "b.hpp" }]'
    repository.write(a_hpp=plain(7, "MakeNew"), b_hpp=plain(), layoutalg_toml=project)
    status, _, error = repository.check()
    assert status == 2 and "no layout is named MakeOld" in error
