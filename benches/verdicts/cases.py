"""The index of a folder of cases, the command line of each, and its answer."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from subprocess import CompletedProcess

INDEX = "cases.json"


@dataclass(frozen=True)
class Case:
    # SUBJECT/FORMAT-PASS-DRAW/KERNEL, which is also the candidate's path less its extension
    name: str
    model: str
    format: str
    backward: bool
    # The kind of fault, or None for a sound run
    fault: str | None
    # Whether each tolerance rule passes the run
    rules: dict[str, bool]
    # The root mean square error over plain PyTorch's, in the tensor where that is highest
    times_plain: float

    def command(self, ulpine: str, folder: Path) -> list[str]:
        candidate = folder / f"{self.name}.safetensors"
        return judge_command(ulpine, folder / self.model, candidate, self.backward)


def judge_command(ulpine: str, model: Path, candidate: Path, backward: bool) -> list[str]:
    """Judges a candidate that lies beside its inputs and cotangent, with default settings."""
    command = [ulpine, "judge", str(model), "--json", "--candidate", str(candidate)]
    command += ["--input", str(candidate.with_name("inputs.safetensors"))]
    if backward:
        command += ["--grad", "--cotangent", str(candidate.with_name("cotangent.npy"))]
    return command


def read_verdict(done: CompletedProcess[str]) -> str:
    """The verdict that the command gave, or why there is none."""
    try:
        answer = json.loads(done.stdout)
        return str(answer.get("error") or answer["judgement"]["verdict"])
    except (json.JSONDecodeError, KeyError):
        return done.stderr.strip()


def write_index(cases: list[Case], folder: Path) -> None:
    lines = ",\n".join(json.dumps(asdict(case)) for case in cases)
    (folder / INDEX).write_text(f"[\n{lines}\n]\n")


def read_index(folder: Path) -> list[Case]:
    return [Case(**fields) for fields in json.loads((folder / INDEX).read_text())]
