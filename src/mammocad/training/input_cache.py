"""The networks' input images, made once and kept on disk, so that a step costs the same with any number of images."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from mammocad.core.compute.parallel import parallel_map
from mammocad.core.mammogram import Mammogram, Sample
from mammocad.core.progress import Progress, silent
from mammocad.core.storage import atomic, digest
from mammocad.training.patches.extraction import InputImage


class InputCache:
    """Gives each sample's input image by its index, memory-mapped. Threads and processes may share a folder.

    Parameters
    ----------
    make : callable
        From a prepared image to the network's input.
    key : str
        Changes with every setting that `make` depends on.
    folder : Path, optional
        Must be another whenever the code of `make` is. By default a temporary one, which goes with this object.
    """

    def __init__(
        self, samples: Sequence[Sample], make: Callable[[Mammogram], InputImage], key: str, folder: Path | None = None
    ) -> None:
        if folder is None:
            folder = Path(tempfile.mkdtemp(prefix="mammocad-"))
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.samples, self._make, self._folder = samples, make, folder / digest(key)

    def __call__(self, index: int) -> InputImage:
        sample = self.samples[index]
        if not (path := self._folder / f"{sample.key}.npy").exists():
            image = self._make(sample.load())
            if isinstance(image.pixels, np.memmap):  # The prepared image itself, which needs no second copy.
                return image
            record = np.array((image.pixel_mm, image.pixels), [("mm", "f8"), ("pixels", "u2", image.pixels.shape)])
            with atomic(path) as partial, partial.open("wb") as file:
                np.save(file, record)
        record = np.load(path, mmap_mode="c")
        return InputImage(np.asarray(record["pixels"]), float(record["mm"]))

    def fill(self, workers: int = 1, progress: Progress = silent) -> None:
        """Make every image now, so that no step waits for one."""
        for _ in parallel_map(self, range(len(self.samples)), "loading", progress, prefer="threads", workers=workers):
            pass
