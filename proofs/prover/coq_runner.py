"""Has Coq check some files in a temporary folder, and checks what their theorems rest on."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from .logic.path import Unproved

SOURCES = Path(__file__).resolve().parents[1] / "coq"
SECONDS_PER_FILE = 600

# What Coq's standard library assumes in order to have the classical real numbers.
AXIOMS_OF_THE_REALS = {
    "ClassicalDedekindReals.sig_forall_dec",
    "ClassicalDedekindReals.sig_not_dec",
    "Classical_Prop.classic",
    "FunctionalExtensionality.functional_extensionality_dep",
}
# Its modules that specify the machine's integers and floats, with which Interval computes.
MODULES_OF_PRIMITIVES = {"PrimInt63", "Uint63", "PrimFloat", "FloatAxioms"}

IMPORT = re.compile(r"^\s*(?:From Ulpine )?Require (?:Import |Export )?([\w\s]+)\.", re.MULTILINE)
STATEMENT = re.compile(r"^\s*(Theorem|Example)\s+([\w']+)", re.MULTILINE)


def check_file(name: str) -> int:
    """Checks `coq/{name}.v`, and gives the number of its theorems."""
    return check({name: (SOURCES / f"{name}.v").read_text()})


def check(modules: Mapping[str, str]) -> int:
    """Checks these texts in order, and gives the number of their theorems.

    Each is a module of the library `Ulpine`, and may import those before it and those in `coq/`.
    """
    statements = [
        (kind, f"Ulpine.{module}.{name}")
        for module, text in modules.items()
        for kind, name in STATEMENT.findall(text)
    ]
    theorems = [kind for kind, _ in statements].count("Theorem")
    if not theorems:
        raise Unproved(f"no theorem is stated in {', '.join(modules)}")
    with TemporaryDirectory() as folder:
        for module, text in modules.items():
            _compile(Path(folder), module, text)
        question = _question_of_assumptions(list(modules), [name for _, name in statements])
        _check_assumptions(_compile(Path(folder), "Assumptions", question))
    return theorems


def _compile(folder: Path, module: str, text: str) -> str:
    """Compiles the text after the files that it imports, and gives what Coq prints."""
    if re.search(r"\bAdmitted\b", text):
        raise Unproved(f"{module}.v leaves a proof unfinished")
    for name in " ".join(IMPORT.findall(text)).split():
        source = SOURCES / f"{name}.v"
        if source.exists() and not (folder / source.name).exists():
            _compile(folder, name, source.read_text())
    (folder / f"{module}.v").write_text(text)
    command = ["coqc", "-q", "-noglob", "-R", ".", "Ulpine", f"{module}.v"]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=SECONDS_PER_FILE,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Unproved(f"Coq did not finish {module}.v in {SECONDS_PER_FILE} s") from None
    if done.returncode:
        raise Unproved(f"Coq refuses {module}.v:\n{done.stderr.strip()}")
    return done.stdout


def _question_of_assumptions(modules: list[str], names: list[str]) -> str:
    """One term mentions every name, so that Coq walks through its libraries only once."""
    mentions = "".join(f"  let _ := @{name} in\n" for name in names)
    return (
        f"From Ulpine Require {' '.join(modules)}.\n"
        f"Definition everything :=\n{mentions}  I.\n"
        "Print Assumptions everything.\n"
    )


def _check_assumptions(answer: str) -> None:
    if answer.strip() == "Closed under the global context":
        return
    if not answer.startswith("Axioms:\n"):
        raise Unproved(f"Coq does not list the assumptions:\n{answer}")
    # Each assumption starts a line, and the rest of its type is indented.
    names = re.findall(r"^\S+", answer, re.MULTILINE)[1:]
    if strange := [name for name in names if not _is_standard(name)]:
        raise Unproved(f"a theorem assumes {', '.join(strange)}")


def _is_standard(axiom: str) -> bool:
    return axiom in AXIOMS_OF_THE_REALS or axiom.rpartition(".")[0] in MODULES_OF_PRIMITIVES
