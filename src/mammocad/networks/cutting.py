"""Patches cut from pictures through affine maps: by OpenCV on a CPU, and on the device itself on a GPU.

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
PICTURES_HELD = 700
"""Resampled pictures that a fit keeps in memory, however many images it has."""


@dataclass(frozen=True, slots=True, eq=False)
class Picture:
    pixels: NDArray[np.uint16]
    """Rows × columns × channels."""
    pixel_mm: float


def patch_maps(
    centres: ArrayLike, pixel_mm: ArrayLike, size: int, angles: ArrayLike = 0.0, mirrored: ArrayLike = False
) -> Floats:
    """N × 2 × 3 maps from a patch's pixel centres to millimetres. Angles are in radians."""
    centre = np.asarray(centres, np.float64)
    step = np.broadcast_to(np.asarray(pixel_mm, np.float64), len(centre))
    cos, sin, side = step * np.cos(angles), step * np.sin(angles), np.where(mirrored, -1.0, 1.0)
    linear = np.stack([cos * side, -sin, sin * side, cos], axis=1).reshape(-1, 2, 2)
    return np.concatenate([linear, (centre - linear.sum(2) * (size - 1) / 2)[:, :, None]], axis=2)


def cut(picture: Picture, patch_map: Floats, size: int) -> NDArray[np.uint16]:
    to_pixels = patch_map / picture.pixel_mm - [[0, 0, 0.5], [0, 0, 0.5]]
    patch = cv2.warpAffine(picture.pixels, to_pixels, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return np.asarray(patch, np.uint16).reshape(size, size, -1)


def as_input(pixels: torch.Tensor) -> torch.Tensor:
    """N × rows × columns × channels of 16-bit levels, to a network's input from 0 to 1, channels last in memory."""
    return pixels.float().div_(FULL_SCALE).permute(0, 3, 1, 2)


class Cutter(Protocol):
    """`order` runs on the host while a batch is drawn; `deliver` turns its arrays, now tensors, into patches."""

    def order(self, images: NDArray[np.int64], maps: Floats) -> Arrays: ...

    def deliver(self, batch: Tensors) -> torch.Tensor: ...

    def resized(self, size: int) -> "Cutter":
        """The same pictures, cut into patches of another size."""


@dataclass(frozen=True)
class HostCutter:
    picture: Callable[[int], Picture]
    size: int
    name: str = "patches"

    def order(self, images: NDArray[np.int64], maps: Floats) -> Arrays:
        pictures = {image: self.picture(image) for image in set(images.tolist())}
        patches = [cut(pictures[image], each, self.size) for image, each in zip(images.tolist(), maps, strict=True)]
        return {self.name: np.stack(patches)}

    def deliver(self, batch: Tensors) -> torch.Tensor:
        return as_input(batch[self.name])

    def resized(self, size: int) -> "HostCutter":
        return replace(self, size=size)


class DeviceCutter:
    """Holds every picture in one flat tensor and interpolates all patches at once."""

    def __init__(self, host: HostCutter, count: int, device: torch.device) -> None:
        self.size, self.name = host.size, host.name
        parts, layout = [], []
        for picture in map(host.picture, range(count)):
            parts.append(torch.tensor(picture.pixels.view(np.int16), device=device).flatten(0, 1))
            layout.append((*picture.pixels.shape[:2], picture.pixel_mm))
        self.pixels = torch.cat(parts)
        self.shapes = torch.tensor([(rows, columns) for rows, columns, _ in layout], device=device)
        self.pixel_mm = torch.tensor([pixel_mm for _, _, pixel_mm in layout], device=device)
        self.starts = self.shapes.prod(1).cumsum(0) - self.shapes.prod(1)

    def order(self, images: NDArray[np.int64], maps: Floats) -> Arrays:
        return {f"{self.name}_images": images, f"{self.name}_maps": maps.astype(np.float32)}

    def deliver(self, batch: Tensors) -> torch.Tensor:
        images = batch[f"{self.name}_images"]
        maps = (batch[f"{self.name}_maps"] / self.pixel_mm[images, None, None])[..., None, None]
        steps = torch.arange(self.size, device=images.device)
        x, y = (maps[:, :, 0] * steps + maps[:, :, 1] * steps[:, None] + maps[:, :, 2] - 0.5).unbind(1)
        rows, columns = self.shapes[images, :, None, None].unbind(1)
        corner = torch.arange(2, device=images.device)
        column, row = x.floor().long() + corner[:, None, None, None], y.floor().long() + corner[:, None, None, None]
        across = (1 - (x - column).abs()) * ((column >= 0) & (column < columns))
        down = (1 - (y - row).abs()) * ((row >= 0) & (row < rows))
        row_starts = self.starts[images, None, None] + row.clamp(min=0).minimum(rows - 1) * columns
        levels = self.pixels[row_starts[:, None] + column.clamp(min=0).minimum(columns - 1)].int() & FULL_SCALE
        return as_input((levels * (down[:, None] * across)[..., None]).sum((0, 1)))

    def resized(self, size: int) -> "DeviceCutter":
        twin = copy.copy(self)
        twin.size = size
        return twin


def make_cutter(host: HostCutter, count: int, device: torch.device) -> Cutter:
    """Cut on the device where the pictures leave it room."""
    if device.type != "cuda":
        return host
    probes = range(0, count, max(1, count // 16))
    needed = count * np.mean([host.picture(image).pixels.nbytes for image in probes])
    return DeviceCutter(host, count, device) if 3 * needed < torch.cuda.mem_get_info(device)[0] else host
