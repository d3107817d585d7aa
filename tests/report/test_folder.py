import json
import threading
from dataclasses import dataclass

import pandas as pd
import pytest

from skyleaf.errors import SkyleafError
from skyleaf.report import folder
from skyleaf.report.files import write_csv
from skyleaf.report.page import Page
from skyleaf.report.result import Result


@dataclass
class Notes(Result):
    command = "notes"
    files: dict

    def headline(self):
        return "<b>notes</b>"

    def write(self, folder):
        for name, text in self.files.items():
            (folder / name).write_text(text)

    def page(self):
        return Page("Notes", self.headline()).table(pd.DataFrame({"<i>": ["<script>"]}))


def test_a_rerun_replaces_its_own_files_and_keeps_the_users(tmp_path):
    Notes({}, {"a.txt": "1", "b.txt": "1"}).save(tmp_path)
    (tmp_path / "project.qgz").write_text("mine")
    Notes({"count": float("nan")}, {"a.txt": "2"}).save(tmp_path)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {
        "a.txt",
        "project.qgz",
        "summary.json",
        "report.html",
    }
    assert (tmp_path / "a.txt").read_text() == "2"
    assert json.loads((tmp_path / "summary.json").read_text())["count"] is None


def test_a_failed_save_changes_nothing(tmp_path):
    Notes({}, {"a.txt": "1"}).save(tmp_path)
    with pytest.raises(OSError):
        Notes({}, {"a.txt": "2", "missing/b.txt": "2"}).save(tmp_path)
    assert (tmp_path / "a.txt").read_text() == "1"


def test_a_swap_that_was_killed_is_finished_by_the_next_run(tmp_path):
    Notes({}, {"a.txt": "1"}).save(tmp_path / "out")
    Notes({}, {"a.txt": "2"}).save(tmp_path / "new").rename(tmp_path / "out/.skyleaf/ready")
    with folder.claim(tmp_path / "out", "notes"):
        assert (tmp_path / "out/a.txt").read_text() == "2"


def test_other_folders_are_never_overwritten(tmp_path):
    (tmp_path / "summary.json").write_text("{}")
    with pytest.raises(SkyleafError, match="did not write"):
        Notes({}, {}).save(tmp_path)
    Notes({}, {}).save(tmp_path / "notes")
    with (
        pytest.raises(SkyleafError, match="result of 'skyleaf notes'"),
        folder.claim(tmp_path / "notes", "trees"),
    ):
        pass


def test_two_runs_cannot_share_a_folder(tmp_path):
    errors = []

    def second_run():
        with pytest.raises(SkyleafError) as error:
            Notes({}, {}).save(tmp_path)
        errors.append(str(error.value))

    with folder.claim(tmp_path, "notes"):
        thread = threading.Thread(target=second_run)
        thread.start()
        thread.join()
    assert "another run is writing here" in errors[0]


def test_text_stays_text(tmp_path):
    html = (Notes({"id": "</pre><u>"}, {}).save(tmp_path) / "report.html").read_text(encoding="utf-8")
    assert not any(tag in html for tag in ("<script>", "<i>", "<u>", "<b>notes"))
    write_csv(pd.DataFrame({"=a": ["=1+1", "007"], "n": [-1, 2]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text(encoding="utf-8-sig") == "'=a,n\n'=1+1,-1\n007,2\n"
