import numpy as np
import pytest
import skimage.data
from PIL import Image

import bias_bayes as bb
from bias_bayes.inference.sites import Sites
from bias_bayes.recognition import calibrate
from bias_bayes.retina import Background
from bias_bayes.retina.scenes import stock_scenes
from bias_bayes.sites.observing import observe
from bias_bayes.views.training import predictive_views


@pytest.fixture(scope="package")
def head():
    """The astronaut's head, 56 wide and 72 high, with a border of 8."""
    return np.asarray(Image.fromarray(skimage.data.astronaut()[24:200, 152:296]).reduce(2))


@pytest.fixture(scope="package")
def sample(head):
    examples = bb.Examples.from_arrays([head], [(8, 8, 64, 80)])
    return observe(examples, bb.Retina(), Background.default(bb.Retina()))


@pytest.fixture(scope="package")
def grid_views():
    """Gives the views of a regular grid on some observations, without sampling."""

    def grid_views(seen, count, share=0.25):
        design, relevance = bb.Design.lattice(seen.frame, count, share), np.ones(4)
        return predictive_views(seen, Sites.from_observations(seen, bb.Priors()), design, relevance)

    return grid_views


@pytest.fixture(scope="package")
def views(sample, grid_views):
    return calibrate(grid_views(sample, 12), stock_scenes()[::3])


@pytest.fixture(scope="package")
def collage(head):
    """Gives a scene with the head pasted at each (x, y, zoom, mirrored), and the true boxes."""

    def collage(*places, backdrop="coffee"):
        scene = Image.fromarray(getattr(skimage.data, backdrop)()).resize((360, 240))
        for x, y, zoom, mirrored in places:
            pasted = Image.fromarray(head[:, ::-1] if mirrored else head)
            scene.paste(pasted.resize((round(72 * zoom), round(88 * zoom))), (x, y))
        return np.array(scene), np.array([zoom * np.array([8, 8, 64, 80]) + [x, y, x, y] for x, y, zoom, _ in places])

    return collage
