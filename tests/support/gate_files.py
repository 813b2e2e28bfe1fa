"""A gate's folder to edit, and the `holdgate` command to run on it."""

from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from holdgate.authoring import starter
from holdgate.cli import main


def holdgate(*arguments, env=None):
    return CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)


@dataclass
class Folder:
    path: Path

    @classmethod
    def starter(cls, path):
        starter.write(path, starter.template("starter"))
        return cls(path)

    def edit(self, file, old, new):
        """Returns the line on which the edit begins."""
        text = (self.path / file).read_text()
        assert old in text
        self.write(file, text.replace(old, new, 1))
        return text.count("\n", 0, text.index(old)) + 1

    def write(self, file, text):
        draft = self.path / ".draft"
        draft.write_text(text)
        draft.replace(self.path / file)
