"""Patches cut from images through affine transforms: by OpenCV on a CPU, and on the device itself on a GPU.

Positions are in millimetres from a mammogram's top left corner, so they hold at any spacing.
"""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import cv2
import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from mammocad.core.arrays import Floats

Arrays = dict[str, NDArray[Any]]
Tensors = Mapping[str, torch.Tensor]
FULL_SCALE = 65535


@dataclass(frozen=True, slots=True, eq=False)
class InputImage:
    """A breast as a network is given it."""

    pixels: NDArray[np.uint16]
    """Rows × columns × channels."""
    pixel_mm: float


def patch_affines(
    centres: ArrayLike, pixel_mm: ArrayLike, size: int, angles: ArrayLike = 0.0, mirrored: ArrayLike = False
) -> Floats:
    """Affine transforms from each patch's pixel centres (x, y, 1) to millimetres.

    Parameters
    ----------
    centres : (N, 2)
        x and y in mm.
    pixel_mm, angles, mirrored : scalar or (N,)
        Each patch's spacing, its rotation in radians, and whether it is flipped from left to right.
    size : int
        A patch's side in pixels.

    Returns
    -------
    (N, 2, 3) array
    """
    centre = np.asarray(centres, np.float64)
    step = np.broadcast_to(np.asarray(pixel_mm, np.float64), len(centre))
    cos, sin, side = step * np.cos(angles), step * np.sin(angles), np.where(mirrored, -1.0, 1.0)
    linear = np.stack([cos * side, -sin, sin * side, cos], axis=1).reshape(-1, 2, 2)
    return np.concatenate([linear, (centre - linear.sum(2) * (size - 1) / 2)[:, :, None]], axis=2)


def extract_patch(source: InputImage, affine: Floats, size: int) -> NDArray[np.uint16]:
    """The (size, size, channels) patch under one (2, 3) affine, interpolated bilinearly and 0 beyond the image."""
    to_pixels = affine / source.pixel_mm - [[0, 0, 0.5], [0, 0, 0.5]]
    patch = cv2.warpAffine(source.pixels, to_pixels, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return np.asarray(patch, np.uint16).reshape(size, size, -1)


def as_input(pixels: torch.Tensor) -> torch.Tensor:
    """N × rows × columns × channels of 16-bit levels, to a network's input from 0 to 1, channels last in memory."""
    return pixels.float().div_(FULL_SCALE).permute(0, 3, 1, 2)


class Extractor(Protocol):
    """Extracts a batch of patches in two steps, so that the second can be part of a CUDA graph."""

    def prepare(self, images: NDArray[np.int64], affines: Floats) -> Arrays:
        """On the host: what a batch must carry for (N,) image indices and their (N, 2, 3) affines."""

    def extract(self, batch: Tensors) -> torch.Tensor:
        """On the device: those arrays, now tensors, as (N, channels, size, size) patches from 0 to 1."""

    def resized(self, size: int) -> "Extractor":
        """The same images, cut into patches of another size."""


@dataclass(frozen=True)
class HostExtractor:
    """Warps each patch with OpenCV. `input_image` gives an image by its index, and `name` is the batch's key."""

    input_image: Callable[[int], InputImage]
    size: int
    name: str = "patches"

    def prepare(self, images: NDArray[np.int64], affines: Floats) -> Arrays:
        sources = {image: self.input_image(image) for image in set(images.tolist())}
        patches = [
            extract_patch(sources[image], each, self.size) for image, each in zip(images.tolist(), affines, strict=True)
        ]
        return {self.name: np.stack(patches)}

    def extract(self, batch: Tensors) -> torch.Tensor:
        return as_input(batch[self.name])

    def resized(self, size: int) -> "HostExtractor":
        return replace(self, size=size)


class DeviceExtractor:
    """Holds every image in one flat tensor and interpolates all patches at once."""

    def __init__(self, host: HostExtractor, count: int, device: torch.device) -> None:
        self.size, self.name = host.size, host.name
        parts, sizes = [], []
        for source in map(host.input_image, range(count)):
            parts.append(torch.tensor(source.pixels.view(np.int16), device=device).flatten(0, 1))
            sizes.append((*source.pixels.shape[:2], source.pixel_mm))
        self.pixels = torch.cat(parts)
        self.shapes = torch.tensor([(rows, columns) for rows, columns, _ in sizes], device=device)
        self.pixel_mm = torch.tensor([pixel_mm for _, _, pixel_mm in sizes], device=device)
        self.starts = self.shapes.prod(1).cumsum(0) - self.shapes.prod(1)

    def prepare(self, images: NDArray[np.int64], affines: Floats) -> Arrays:
        return {f"{self.name}_images": images, f"{self.name}_affines": affines.astype(np.float32)}

    def extract(self, batch: Tensors) -> torch.Tensor:
        images = batch[f"{self.name}_images"]
        affines = (batch[f"{self.name}_affines"] / self.pixel_mm[images, None, None])[..., None, None]
        steps = torch.arange(self.size, device=images.device)
        x, y = (affines[:, :, 0] * steps + affines[:, :, 1] * steps[:, None] + affines[:, :, 2] - 0.5).unbind(1)
        rows, columns = self.shapes[images, :, None, None].unbind(1)
        corner = torch.arange(2, device=images.device)
        column, row = x.floor().long() + corner[:, None, None, None], y.floor().long() + corner[:, None, None, None]
        across = (1 - (x - column).abs()) * ((column >= 0) & (column < columns))
        down = (1 - (y - row).abs()) * ((row >= 0) & (row < rows))
        row_starts = self.starts[images, None, None] + row.clamp(min=0).minimum(rows - 1) * columns
        levels = self.pixels[row_starts[:, None] + column.clamp(min=0).minimum(columns - 1)].int() & FULL_SCALE
        return as_input((levels * (down[:, None] * across)[..., None]).sum((0, 1)))

    def resized(self, size: int) -> "DeviceExtractor":
        twin = copy.copy(self)
        twin.size = size
        return twin


def make_extractor(host: HostExtractor, count: int, device: torch.device) -> Extractor:
    """Extract on a GPU if all `count` images fit in a third of its free memory, else on the host."""
    if device.type != "cuda":
        return host
    probes = range(0, count, max(1, count // 16))
    needed = count * np.mean([host.input_image(image).pixels.nbytes for image in probes])
    return DeviceExtractor(host, count, device) if 3 * needed < torch.cuda.mem_get_info(device)[0] else host
