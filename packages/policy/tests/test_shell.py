import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_adapter.policy import Condition, ConditionError

RUNS_RM = Condition("'rm' in shell(command).programs")
ONLY_LOOKS = Condition("all(p in ['ls', 'cat', 'grep', 'echo'] for p in shell(command).programs)")


def answer(condition, command):
    try:
        return condition.evaluate({"command": command})
    except ConditionError:
        return None


@pytest.mark.parametrize(
    "command",
    [
        *("rm x", "ls | rm x", "ls && rm x", "ls || rm x", "ls; rm x", "ls\nrm x", "ls & rm x"),
        *("echo $(rm x)", "echo `rm x`", 'echo "a $(rm x)"', "cat <(rm x)", "(rm x)", "{ rm x; }"),
        *("sh -c 'rm x'", "bash -euc \"sh -c 'rm x'\"", "bash -o pipefail -c 'ls | rm x'"),
        *("env A=1 rm x", "env -i -u B rm x", "sudo -u root rm x", "sudo env nice -n 5 rm x"),
        *("ls | xargs rm", "ls | xargs -I{} rm {}", "ls | xargs -n 1 sh -c 'rm $0'"),
        *("find . -exec rm {} \\;", "find . -exec rm {} +", "timeout 5 rm x", "eval 'rm x'"),
        *("/bin/rm x", "./rm x", "\\rm x", "r''m x", '"rm" x', "A=1 rm x", "> out rm x"),
        *("if ls; then rm x; fi", "for f in a; do rm $f; done", "f() { rm x; }; f", "! rm x"),
        *("cat <<EOF\n$(rm x)\nEOF", "echo ${a:-$(rm x)}", "A=$(rm x)", "trap 'rm x' EXIT"),
        *("uv run --with a rm x", "poetry run rm x", "npx -y rm x", "gtimeout 5 rm x"),
        ["sudo", "rm", "x"],
        ["sh", "-c", "rm x"],
    ],
)
def test_a_program_is_seen_wherever_it_runs(command):
    assert answer(RUNS_RM, command) is True
    assert answer(ONLY_LOOKS, command) is False


@pytest.mark.parametrize(
    "command",
    [
        *("ls -l", "cat a | grep rm", "echo 'rm x; $(rm x)'", "ls # rm x", "ls $HOME/*.txt"),
        *("echo $((1 + 2))", "echo ${a:-b} ${a:0:2} ${b[0]} ${b[@]}"),
        *("cat <<'EOF'\n$(rm x)\nEOF", "/bin/ls && echo done", "A=1 ls 2>&1", "ls \\\n -l"),
    ],
)
def test_a_word_that_is_not_run_is_no_program(command):
    assert answer(RUNS_RM, command) is False
    assert answer(ONLY_LOOKS, command) is True


@pytest.mark.parametrize(
    "command",
    [
        *("$CMD x", "$(echo rm) x", "r$a x", "{rm,x}", "/bin/r? x", "$'\\x72m' x", "r\\\nm x"),
        *("echo rm x | sh", 'sh -c "$CODE"', "bash run.sh", "source run.sh", 'eval "$CODE"'),
        *("PATH=. ls", "export PATH=.; ls", "LD_PRELOAD=./x.so ls", "env -S 'rm x'", "ls 'open"),
        *("ls | xargs -I{} {} x", "alias ls=rm", "sudo -s", "t<<E\nc m"),
        *("time ! rm x", "! ! rm x", "time if ls; then rm x; fi", "fakeroot rm x"),
        *(
            f"a=$(cat f); {use}"
            for use in ("echo $((a))", "((a))", "echo ${!a}", "echo ${b[a]}", "echo ${a:a}")
        ),
        *("[[ $a -eq 1 ]]", "let a", "declare -i b=a"),
    ],
)
def test_what_cannot_be_resolved_is_undecided_and_never_allowed(command):
    assert answer(RUNS_RM, command) is None
    assert answer(ONLY_LOOKS, command) is not True


def test_a_program_in_another_folder_is_not_the_one_that_is_allowed():
    assert answer(ONLY_LOOKS, "./ls") is False


def test_arguments_and_redirections_can_be_tested():
    forces = Condition(
        "any(c.program == 'git' and '--force' in c.args for c in shell(command).commands)"
    )
    assert answer(forces, "sudo git push --force") is True
    assert answer(forces, "git push > log --force") is True
    assert answer(forces, "git push; echo --force") is False
    assert answer(forces, "git push $FLAGS") is None
    writes = Condition("shell(command).writes == ['out', 'log']")
    assert answer(writes, "cat < in > out 2>&1; sh -c 'ls >> log'") is True


@pytest.mark.parametrize(
    ("command", "is_inside"),
    [
        ("echo a > out", True),
        ("cd /etc; echo a > /srv/out", True),
        ("cd /etc; echo a > out", None),
        ("env -C /etc sh -c 'echo a > out'", None),
        ("find /etc -execdir sh -c 'echo a > out' \\;", None),
    ],
)
def test_a_relative_file_is_not_known_after_a_change_of_folder(command, is_inside):
    inside = Condition("all(under(f, '/srv', base='/srv') for f in shell(command).writes)")
    assert answer(inside, command) is is_inside


WRAPPERS = [
    *("{}", "ls; {}", "ls && {}", "ls | {}", "({})", "{{ {}; }}", "echo $({})", "echo `{}`"),
    *('echo "$({})"', "sh -c '{}'", 'bash -c "{}"', "env {}", "A=1 {}", "eval {}", "echo {}"),
    *("echo '{}'", "ls # {}", "ls#{}", "echo a | xargs {}", "if ls; then {}; fi", "command {}"),
    *("cat <<E\n{}\nE", "cat <<E\n$({})\nE", "cat <<< {}", "echo ${{a:-{}}}", "2>&1 {}", "time {}"),
    *("echo $(( $({}) ))", "[[ -n $({}) ]]", "case a in a) {};; esac", "ls \\\n{}", "a=({})"),
]
NAMES = ["rm", "r\\m", "'r'm", '"rm"', "r$(echo m)", "${a:-rm}", "ls"]


@pytest.fixture(scope="module")
def really_runs_rm(tmp_path_factory):
    """Asks bash, on a PATH whose `rm` only says that it ran."""
    if not all(map(shutil.which, ("bash", "env", "xargs"))):
        pytest.skip("needs bash")
    home = tmp_path_factory.mktemp("shell")
    for name in ("bash", "sh", "env", "xargs", "ls", "cat", "echo"):
        (home / name).symlink_to(shutil.which(name))
    (home / "rm").write_text(f"#!{shutil.which('sh')}\n: > '{home}/ran'\n")
    (home / "rm").chmod(0o755)

    def run(command):
        (home / "ran").unlink(missing_ok=True)
        options = {"env": {"PATH": os.fspath(home)}, "cwd": home, "stdin": subprocess.DEVNULL}
        subprocess.run([home / "bash", "-c", command], capture_output=True, timeout=30, **options)
        return (home / "ran").exists()

    assert run("rm x") and not run("ls")
    return run


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.sampled_from(NAMES), st.lists(st.sampled_from(WRAPPERS), max_size=3))
def test_bash_never_runs_a_program_that_was_ruled_out(really_runs_rm, name, wrappers):
    command = f"{name} x"
    for wrapper in wrappers:
        command = wrapper.format(command)
    if answer(RUNS_RM, command) is False:
        assert not really_runs_rm(command)


@pytest.mark.parametrize(
    "command", ["xvfb-run rm x", "valgrind rm x", "uv -q run rm x", "uv run --new rm x", "npx -c x"]
)
def test_a_launcher_whose_options_are_not_known_leaves_a_deny_list_undecided(command):
    assert answer(RUNS_RM, command) is None


@pytest.mark.parametrize(
    ("command", "changes", "only_names"),
    [
        ("echo a.txt > b; cat < c", "b", "c"),
        ("cd sub && sudo rm -f ../a.txt $X", "a.txt", ""),
        ("sh -c 'tee -a *.txt' && grep '*.txt' b", "a.txt", "*.txt b"),
        ("cp a.txt sub; mv b c", "sub/a.txt c b", "a.txt sub"),
        ("sed -i.bak -e p a.txt; sed -n p b", "a.txt", "p b"),
        ('touch "$HOME/b" ~/c $PWD/{d,e}', "home/b home/c d e", ""),
        ("curl -o b -d @c http://example.com", "b", "c @c"),
        ("cat link", "", "link a.txt"),
    ],
)
def test_the_files_that_a_command_names_are_found(
    command, changes, only_names, tmp_path, monkeypatch
):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a.txt").touch()
    (tmp_path / "link").symlink_to("a.txt")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for field, names in (("changes", changes), ("paths", f"{changes} {only_names}")):
        wanted = sorted(str(tmp_path / name) for name in names.split())
        same = Condition(f"sorted(as_typed(command).{field}) == wanted")
        assert same.evaluate({"command": command, "wanted": wanted}), field
