"""Where a survey runs."""

from dataclasses import dataclass

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike


@dataclass(frozen=True)
class Compute:
    """Where tiles are worked on; the result does not depend on it.

    By default, on this computer's cores. `workers` starts a local Dask cluster of one-thread processes,
    and `cluster` is the address of a scheduler. Finished tiles are kept in the folder `checkpoints`, from
    which the same call goes on if it was stopped.
    """

    device: str = "cpu"
    workers: int | None = None
    cluster: str | None = None
    checkpoints: PathLike | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and (self.workers < 1 or self.cluster):
            raise SkyleafError(f"--workers {self.workers}: give 1 or more, and not together with --cluster.")


HERE = Compute()
