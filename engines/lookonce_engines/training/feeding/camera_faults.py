"""Spoils a clean training picture in the ways that a surveillance camera does."""

from typing import cast

import cv2
import numpy as np

from lookonce_engines.core.geometry import Pixels

_INFRARED_CHANCE = 0.7


def _grey(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """Return the picture in grey. Infrared light changes which colours look bright, so their weights are random."""
    weights = rng.dirichlet((3, 3, 2)).astype(np.float32)
    return cast(Pixels, cv2.transform(rgb, np.tile(weights, (3, 1))))


def _dark(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """Return the picture underexposed, with a sensor's noise."""
    exposure = rng.uniform(0.2, 0.7)
    gamma = rng.uniform(1, 1.6)
    table = (255 * exposure * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)
    noise = rng.standard_normal((*rgb.shape[:2], 1), np.float32) * np.float32(rng.uniform(0, 5))
    return cast(Pixels, (cv2.LUT(rgb, table) + noise).clip(0, 255).astype(np.uint8))


def _blurred(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """Return the picture out of focus, or smeared along one axis as by motion."""
    sigma_x, sigma_y = rng.uniform(0.3, 1.5, 2)
    return cast(Pixels, cv2.GaussianBlur(rgb, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y))


def _compressed(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """Return the picture with the blocks and ringing of a low bit rate."""
    _, encoded = cv2.imencode(".jpg", rgb, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(20, 70))))
    return cast(Pixels, cv2.imdecode(encoded, cv2.IMREAD_COLOR))


# Each fault and its chance, in the order in which light meets them on its way through a camera.
_FAULTS = ((_blurred, 0.4), (_grey, 0.3), (_dark, 0.3), (_compressed, 0.5))


def with_camera_faults(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """Return the RGB picture with a random choice of blur, grey, darkness and compression."""
    for fault, chance in _FAULTS:
        if rng.random() < chance:
            rgb = fault(rgb, rng)
    return rgb


def at_night(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """Return the RGB picture dark, and most often grey too, as under infrared light."""
    if rng.random() < _INFRARED_CHANCE:
        rgb = _grey(rgb, rng)
    return _dark(rgb, rng)
