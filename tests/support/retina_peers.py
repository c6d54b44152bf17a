"""The retina's maps from OpenCV, and from scikit-image with SciPy, each at the same stride as ours."""

import numpy as np
from scipy import ndimage
from skimage.filters import gabor_kernel

from bias_bayes import Retina

MARGIN = 8  # pixels of repeated edge


def _normalized(edges: np.ndarray, cells: np.ndarray, retina: Retina) -> np.ndarray:
    """From a field's maxima (edges, rows, columns), and the mean colours (rows, columns, 3) of its middle cell."""
    bank, (red, green, blue) = retina.bank, np.moveaxis(cells, -1, 0)
    edges = np.maximum(edges, 0)
    divisor = np.sqrt(np.einsum("e...,e...->...", edges, edges)[None] / len(edges)) + bank.floor
    root = np.sqrt(edges / divisor)
    opponents = np.stack([red - green, green - red, (red + green) / 2 - blue, blue - (red + green) / 2])
    colours = bank.colour * np.sqrt(np.maximum(opponents / (red + green + blue + 0.3), 0) + 0.001)
    return np.moveaxis(np.concatenate([root * np.sqrt(root), bank.contrast * np.log(divisor), colours]), 0, -1)


def scipy_maps(image: np.ndarray, retina: Retina) -> np.ndarray:
    """For uint8 RGB whose sides are multiples of 4. The kernels are scikit-image's, cut to our support."""
    bank, coded = retina.bank, np.floor(np.sqrt(image / 255) * 255 + 0.5) / 255
    grey, responses = np.pad(coded @ [0.299, 0.587, 0.114], MARGIN, mode="edge"), []
    for wavelength in bank.wavelengths:
        for angle in np.arange(bank.orientations) * np.pi / bank.orientations:
            sigma = bank.envelope * wavelength
            kernel = gabor_kernel(1 / wavelength, angle, sigma_x=sigma, sigma_y=sigma, n_stds=6)
            kernel = kernel[tuple(slice(side // 2 - bank.radius, side // 2 + bank.radius + 1) for side in kernel.shape)]
            kernel = kernel - abs(kernel) * kernel.sum() / abs(kernel).sum()
            kernel /= abs(kernel).sum()
            responses.append(
                (ndimage.correlate(grey, kernel.real) + 1j * ndimage.correlate(grey, kernel.imag))[::2, ::2]
            )
    edges = np.concatenate([np.abs(responses), np.imag(responses), -np.imag(responses)])
    cells = coded.reshape(len(coded) // 4, 4, -1, 4, 3).mean(axis=(1, 3))
    inner = slice(MARGIN // 2 + 1, -MARGIN // 2, 2)
    maxima = (ndimage.maximum_filter(edges, size // 2, axes=(1, 2))[:, inner, inner] for size in retina.sizes)
    return np.stack([_normalized(maximum, cells, retina) for maximum in maxima])


def opencv_maps(image: np.ndarray, retina: Retina) -> np.ndarray:
    """The same in single precision."""
    import cv2

    coded = cv2.LUT(image, (np.floor(np.sqrt(np.arange(256) / 255) * 255 + 0.5) / 255).astype(np.float32))
    grey = cv2.copyMakeBorder(cv2.cvtColor(coded, cv2.COLOR_RGB2GRAY), *[MARGIN] * 4, cv2.BORDER_REPLICATE)
    kernels = retina.bank.kernels()
    even, odd = (
        np.stack([cv2.filter2D(grey, -1, kernel.astype(np.float32))[::2, ::2] for kernel in part])
        for part in (kernels.real, kernels.imag)
    )
    edges = np.concatenate([np.sqrt(even**2 + odd**2), odd, -odd])
    cells = cv2.resize(coded, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    inner, maps = slice(MARGIN // 2 + 1, -MARGIN // 2, 2), []
    for size in retina.sizes:
        square = np.ones((size // 2,) * 2, np.uint8)
        maps.append(_normalized(np.stack([cv2.dilate(plane, square)[inner, inner] for plane in edges]), cells, retina))
    return np.stack(maps)
