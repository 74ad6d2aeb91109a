"""Starting a run's processes: here, several of them here, or as Slurm jobs."""

import logging
import os
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from s2ut import team
from s2ut.batching import usable_cores
from s2ut.errors import UserError, refuse
from s2ut.progress import say
from s2ut.recipe.config import LauncherConfig, Settings

Work = Callable[[Settings], None]
"""Does one run, and ends the process with a message if it fails."""

WARNING_SECONDS = 180  # before a job's limit: time to finish an update and save


def _member(rank: int, count: int, meeting: str, work: Work, settings: Settings) -> None:
    import torch

    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(count))
    # They trust each other's messages, so no other machine may send one.
    if sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(usable_cores() // count, 1))
    team.join(meeting)
    work(settings)


def _here(work: Work, settings: Settings) -> None:
    count = settings.launcher.processes
    if count == 1 or "WORLD_SIZE" in os.environ:  # torchrun has started the others
        team.join()
        work(settings)
        return
    import torch

    if 0 < torch.cuda.device_count() < count:
        raise UserError(
            f"launcher.processes={count}, but there are {torch.cuda.device_count()} GPUs"
        )
    with TemporaryDirectory() as folder:
        try:
            arguments = count, Path(folder, "meeting").as_uri(), work, settings
            torch.multiprocessing.spawn(_member, arguments, count)
        except torch.multiprocessing.ProcessExitedException as error:
            raise SystemExit(error.exit_code if error.exit_code > 0 else str(error)) from error


class SlurmJob:
    def __init__(self, work: Work, settings: Settings) -> None:
        self.work, self.settings = work, settings

    def __call__(self) -> None:
        from submitit.helpers import TorchDistributedEnvironment

        TorchDistributedEnvironment().export(set_cuda_visible_devices=False, overwrite=True)
        team.join()
        try:
            self.work(self.settings)
        except SystemExit as stop:
            if isinstance(stop.code, str):  # submitit hands an exception to whoever waits
                raise UserError(stop.code.removeprefix("Error: ")) from None
            raise

    def checkpoint(self) -> Any:
        """What submitit queues again. The same run goes on from what it has saved."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def _parameters(config: LauncherConfig) -> dict[str, Any]:
    parameters = {
        "name": "s2ut",
        "nodes": config.nodes,
        "tasks_per_node": config.processes,
        "gpus_per_node": config.gpus * config.processes or None,
        "cpus_per_task": config.cpus,
        "mem_gb": config.memory_gb,
        "timeout_min": config.minutes,
        "slurm_partition": config.partition,
        "slurm_account": config.account,
        "slurm_signal_delay_s": min(WARNING_SECONDS, 20 * config.minutes),
        "slurm_additional_parameters": config.sbatch,
    }
    return {name: value for name, value in parameters.items() if value is not None}


def _submit(work: Work, settings: Settings) -> Any:
    import submitit
    from submitit.core.utils import FailedJobError

    config, logs = settings.launcher, settings.folder() / "slurm"
    if not shutil.which("sbatch"):
        raise UserError("launcher=slurm needs Slurm's sbatch, which is not on this machine's PATH")
    logging.getLogger("submitit").setLevel(logging.ERROR)
    executor = submitit.AutoExecutor(
        logs, cluster="slurm", slurm_max_num_timeout=config.requeues + 1
    )
    executor.update_parameters(**_parameters(config))
    try:
        job = executor.submit(SlurmJob(work, settings))
    except FailedJobError as error:
        raise UserError(f"Slurm refused the job: {str(error).strip()}") from error
    say(f"Job {job.job_id} works in {settings.folder()}. Its logs are in {logs}.")
    return job


def _failure(job: Any) -> str | None:
    from submitit.core.utils import UncompletedJobError

    try:
        job.results()
    except UncompletedJobError as error:
        own = re.search(r"UserError: (.*?)\n+-{10}", str(error), re.S)
        reason = own[1] if own else "it failed"
        return f"job {job.job_id}, with its log in {job.task(0).paths.stderr}: {reason}"
    print(job.task(0).stdout() or "", end="")
    return None


def launch(work: Work, runs: Sequence[Settings]) -> None:
    """Local runs go one after another. Slurm's are all queued at once."""
    jobs, failures = [], []
    for settings in runs:
        if settings.launcher.kind == "local":
            try:
                _here(work, settings)
            except SystemExit as stop:
                if len(runs) == 1:
                    raise
                failures.append(f"{settings.folder()}: {stop.code}")
        elif (job := _submit(work, settings)) and settings.launcher.wait:
            jobs.append(job)
    if jobs:
        say("Waiting. Ctrl-C leaves the jobs running, and scancel stops them.")
    refuse([*failures, *filter(None, map(_failure, jobs))], "The launch")
