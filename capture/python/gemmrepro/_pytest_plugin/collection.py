"""Makes a test of each bundle that `gemmrepro corpus` lists, and that pytest's arguments select.

pytest's own walk of the folders is not used. It would miss a pack's calls, a broken link and a
folder named `build`, and the command reports all of those.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Generator, Iterator

import pytest

from .._command import CommandError
from .replays import Listing, Replays, list_corpus
from .rulings import Ruling, ruling_on, undecided

_CUT_SHORT = "(the recording is whole)"


def _normal(base: Path, path: str) -> Path:
    return Path(os.path.normpath(base / path))


def _holds(folder: Path, path: Path) -> bool:
    return folder == path or folder in path.parents


class CorpusTest(pytest.Item):
    """What the two kinds of test have in common."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.add_marker("gemmrepro")

    def ruling(self, skip_undecided: bool) -> Ruling:
        raise NotImplementedError

    def runtest(self) -> None:
        try:
            ruling = self.ruling(self.config.getoption("gemmrepro_skip_undecided"))
        except CommandError as error:
            ruling = Ruling("fail", f"error: {error}")
        if ruling.action == "pass":
            self.add_report_section("call", "gemmrepro", ruling.text)
            return
        if ruling.action == "skip":
            pytest.skip(f"{self.name}: {ruling.text}")
        if ruling.action == "xfail":
            pytest.xfail(ruling.text)  # Under --runxfail, this returns.
        pytest.fail(ruling.text, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"bundle {self.name}"


class BundleTest(CorpusTest):
    def __init__(self, replays: Replays, listing: Listing, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._replays, self._listing = replays, listing

    def ruling(self, skip_undecided: bool) -> Ruling:
        def selected() -> list[str]:
            tests = [x for x in self.session.items if isinstance(x, BundleTest)]
            return sorted({self.name, *(x.name for x in tests if x.path == self.path)})

        results = self._replays.of(self._listing, selected)
        return ruling_on(results.cases.get(self.name, []), results.machines, skip_undecided)


class CutShortTest(CorpusTest):
    """Stands for the calls that a recording lost, so that the rest give no all-clear."""

    def __init__(self, reasons: list[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._reasons = reasons

    def ruling(self, skip_undecided: bool) -> Ruling:
        return undecided("the recording was cut short: " + "; ".join(self._reasons), skip_undecided)


class Corpus(pytest.Collector):
    """A folder or pack. Its tests are those that `select` has been asked for."""

    def __init__(self, replays: Replays, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._replays = replays
        self._listing: Listing | CommandError | None = None
        self._names: set[str] = set()
        self.is_asked_for = False

    def _list(self) -> Listing | CommandError:
        if self._listing is None:
            try:
                self._listing = list_corpus(self.path)
            except CommandError as error:
                self._listing = error
        return self._listing

    def select(self, path: Path, name: str = "") -> bool:
        """Selects the tests at or under `path`, or the one named. Says whether there are any."""
        is_whole = _holds(path, self.path) and not name
        if not (is_whole or _holds(self.path, path)):
            return False
        listing = self._list()
        if isinstance(listing, CommandError):
            self.is_asked_for = True
            return path == self.path
        files = {**listing.files, **({_CUT_SHORT: self.path} if listing.cut_short else {})}
        if name:
            found = {name} & files.keys() if path == self.path else set()
        else:
            found = {x for x, file in files.items() if is_whole or _holds(path, file)}
        ignored = [
            _normal(self.config.invocation_params.dir, x)
            for x in self.config.getoption("ignore") or []
        ]
        found = {
            x
            for x in found
            if not any(_holds(y, self.path) or _holds(y, files[x]) for y in ignored)
        }
        self._names |= found
        self.is_asked_for |= bool(found)
        return bool(found)

    def collect(self) -> Iterator[pytest.Item]:
        listing = self._list()
        if isinstance(listing, CommandError):
            raise self.CollectError(f"gemmrepro: {listing}")
        for name in listing.files:
            if name in self._names:
                yield BundleTest.from_parent(
                    self, name=name, replays=self._replays, listing=listing
                )
        if _CUT_SHORT in self._names:
            yield CutShortTest.from_parent(self, name=_CUT_SHORT, reasons=listing.cut_short)


class Collection:
    """The hooks that add the corpora to what pytest collects."""

    def __init__(self, config: pytest.Config, replays: Replays) -> None:
        self._config, self._replays = config, replays
        self._here = config.invocation_params.dir
        ini_folder = config.inipath.parent if config.inipath else config.rootpath
        self._of_ini = [_normal(ini_folder, x) for x in config.getini("gemmrepro_corpus")]
        self._of_flag = [_normal(self._here, x) for x in config.getoption("gemmrepro_corpus") or []]
        self._corpora: list[Corpus] = []

    def _corpus_at(self, session: pytest.Session, path: Path) -> Corpus:
        name = os.path.relpath(path, self._config.rootpath)
        corpus: Corpus = Corpus.from_parent(
            session, name=path.name, path=path, nodeid=name, replays=self._replays
        )
        return corpus

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        paths = dict.fromkeys([*self._of_ini, *self._of_flag])
        self._corpora = [self._corpus_at(session, path) for path in paths]
        for_pytest = []
        for argument in self._config.args:
            text, _, name = argument.partition("::")
            path = _normal(self._here, text)
            selects = [corpus.select(path, name) for corpus in self._corpora]
            # pytest would refuse a bundle or its id. A folder may hold other tests too.
            if not any(selects) or (path.is_dir() and not name):
                for_pytest.append(argument)
        self._config.args = for_pytest

        # `testpaths` need not name a corpus that the configuration or a flag has named already.
        runs_all = not self._config.getoption("file_or_dir") and self._here == self._config.rootpath
        for corpus in self._corpora:
            if runs_all or (corpus.path in self._of_flag and not corpus.is_asked_for):
                corpus.select(corpus.path)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if isinstance(collector, pytest.Session):
            report.result.extend(corpus for corpus in self._corpora if corpus.is_asked_for)
