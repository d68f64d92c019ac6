"""Does each run that has no usable record, once, beside any other process that shares the output folder."""

import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from filelock import FileLock, Timeout

from graphprompt_bench.benchmark.core.callbacks import Callback
from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.records.provenance import now, provenance
from graphprompt_bench.benchmark.records.record import RunRecord, RunResult
from graphprompt_bench.benchmark.records.store import RecordStore
from graphprompt_bench.benchmark.sweeps.attempt import Group, Outcome, title, unfinished_path
from graphprompt_bench.benchmark.sweeps.progress import SweepProgress
from graphprompt_bench.benchmark.sweeps.workers import Worker, Workers
from graphprompt_bench.benchmark.training.resources import PlannedRun
from graphprompt_bench.benchmark.training.stacked import can_stack

SECONDS_BETWEEN_LOOKS = 0.1


def complete(
    runs: Sequence[PlannedRun], store: RecordStore, workers: Workers, callbacks: Sequence[Callback] = ()
) -> list[RunRecord]:
    """Each run's record, in order."""
    scheduler = _Scheduler(store, callbacks)
    scheduler.run(runs, workers)
    return [scheduler.records[run.spec.id] for run in runs]


def groups_of(runs: Sequence[PlannedRun]) -> list[list[PlannedRun]]:
    groups = defaultdict(list)
    for run in runs:
        groups[(run.spec.cell, id(run.resources)) if can_stack(run) else run.spec.id].append(run)
    return list(groups.values())


class _Scheduler:
    """Each worker has a thread here, which claims a group, waits for its outcomes and stores them."""

    def __init__(self, store: RecordStore, callbacks: Sequence[Callback]) -> None:
        self.records: dict[str, RunRecord] = {}
        self._store = store
        self._callbacks = callbacks
        self._queue: deque[Group] = deque()
        self._users: Counter[int] = Counter()  # the groups that still need each set of resources
        self._stopping = threading.Event()

    def run(self, runs: Sequence[PlannedRun], workers: Workers) -> None:
        pending = []
        for run in self._without_finished(list({run.spec.id: run for run in runs}.values())):
            if run.why_unsupported:
                self._save(run, Outcome(RunResult(status="unsupported", error=run.why_unsupported), {}))
            else:
                pending.append(run)
        self._queue.extend(groups_of(pending))
        self._users.update(id(group[0].resources) for group in self._queue)
        if not self._queue:
            return
        # The first worker gets the main thread, which is the one that Ctrl-C reaches.
        first, *others = workers.start()[: len(self._queue)]
        with (
            SweepProgress(len(pending), self._callbacks) as progress,
            ThreadPoolExecutor(len(others) or 1) as threads,
        ):
            helping = [threads.submit(self._drain, worker, progress) for worker in others]
            try:
                self._drain(first, progress)
                for thread in helping:
                    thread.result()
            except BaseException:
                self._stopping.set()
                workers.stop()
                raise

    def _drain(self, worker: Worker, progress: SweepProgress) -> None:
        while self._queue and not self._stopping.is_set():
            if not worker.is_ready():
                time.sleep(SECONDS_BETWEEN_LOOKS)
                continue
            try:
                group = self._queue.popleft()
            except IndexError:  # another thread took the last
                return
            try:
                with self._claimed(group):
                    self._do(group, worker, progress)
            except Timeout:  # another process has it, and it is done here only if that one fails or dies
                self._queue.append(group)
                time.sleep(SECONDS_BETWEEN_LOOKS)

    @contextmanager
    def _claimed(self, group: Group) -> Iterator[None]:
        path = unfinished_path(self._store.folder, group).with_suffix(".lock")
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path, blocking=False):
            yield
        # Two processes can hold a lock whose file was replaced, which is harmless once the runs are done.
        if self._succeeded(group):
            path.unlink(missing_ok=True)

    def _do(self, group: Group, worker: Worker, progress: SweepProgress) -> None:
        runs = self._without_finished(group)
        progress.skip(len(group) - len(runs))
        if runs:
            with progress.running(runs) as observer:
                outcomes = worker.attempt(runs, self._store.folder, observer)
            if self._stopping.is_set():  # its worker was killed, which is no fault of the run
                return
            for run, outcome in zip(runs, outcomes, strict=True):
                self._save(run, outcome)
            if self._succeeded(runs):  # after a failure, the next attempt resumes
                unfinished_path(self._store.folder, runs).unlink(missing_ok=True)
        resources = group[0].resources
        self._users[id(resources)] -= 1
        if not self._users[id(resources)]:
            resources.encodings.clear()

    def _succeeded(self, runs: Group) -> bool:
        records = (self.records.get(run.spec.id) for run in runs)
        return all(record and record.result.status == "ok" for record in records)

    def _without_finished(self, runs: Group) -> list[PlannedRun]:
        left = []
        for run in runs:
            record = self._store.finished(run.spec)
            if record is None:
                left.append(run)
                continue
            log.info(f"{title([run])}: already done")
            if run.spec.uses_plugin and not run.spec.is_trial:  # its source may have been changed back
                record = record.replace(provenance=record.provenance.replace(reused=now()))
                self._store.save(record)
            if not {*run.invocation.axes} <= {*record.invocation.axes}:  # tables are laid out from records
                axes = sorted({*run.invocation.axes, *record.invocation.axes})
                invocation = record.invocation.replace(axes=axes)
                record = record.replace(provenance=record.provenance.replace(invocation=invocation))
                self._store.save(record)
            self.records[run.spec.id] = record
        return left

    def _save(self, run: PlannedRun, outcome: Outcome) -> None:
        record = RunRecord(
            name=run.name,
            spec=run.spec,
            data=run.resources.summary,
            result=outcome.result,
            provenance=provenance(run.invocation, outcome.machine),
        )
        self._store.save(record, outcome.model)
        self.records[run.spec.id] = record
        result = record.result
        if result.status == "ok":
            split, score = ("val", result.val) if run.spec.is_trial else ("test", result.test)
            shown = "none" if score is None else f"{score:.4g}"
            log.info(f"{title([run])}: {split} {run.spec.metric.name} {shown} ({result.seconds:.0f} s)")
        else:
            where = f" The traceback is in {self._store.record_path(run.name)}, and --debug raises it."
            log.warning(f"{title([run])}: {result.status}. {result.error}{where if result.traceback else ''}")
