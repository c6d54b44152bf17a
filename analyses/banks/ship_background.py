"""Remake the background statistics that ship with the package, from scikit-image's photographs.

Run it after any change to the default retina's maps:

    python -m analyses.banks.ship_background
"""

from bias_bayes.retina import Background, Retina
from bias_bayes.retina.scenes import stock_scenes

if __name__ == "__main__":
    print("Wrote", Background.of(stock_scenes(), Retina(), progress=True).ship())
