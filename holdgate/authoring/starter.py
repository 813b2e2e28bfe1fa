"""The files that `holdgate init` writes."""

import os
from importlib import resources
from pathlib import Path

from holdgate.authoring.schemas import json_schema_text
from holdgate.schemas.errors import SetupError


def template(name: str) -> dict[str, str]:
    folder = resources.files("holdgate.authoring") / "templates" / name
    files = {file.name: file.read_text("utf-8") for file in folder.iterdir() if file.is_file()}
    return files | {f"{kind}.schema.json": json_schema_text(kind) for kind in ("gate", "cases")}


def refuse_to_overwrite(folder: Path, files: dict[str, str]) -> None:
    if taken := sorted(name for name in files if os.path.lexists(folder / name)):
        raise SetupError(
            f"{folder} already has {', '.join(taken)}. Nothing was written; choose another folder"
        )


def write(folder: Path, files: dict[str, str]) -> None:
    refuse_to_overwrite(folder, files)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            with (folder / name).open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise SetupError(f"cannot write {error.filename or folder}: {error.strerror}") from None
