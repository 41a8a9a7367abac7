"""Redraw a photo in 16 colours, chosen by k-means over all of its pixels.

    pip install pillow
    python examples/quantise_photo.py [PHOTO]

Writes quantised.png to the current folder. The default photo is scikit-learn's china.jpg, by
danielbuechele on Flickr (CC BY 2.0).
"""

import sys

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image

from somlens import KMeans

COLOURS = 16

photo = Image.open(sys.argv[1]).convert("RGB") if sys.argv[1:] else load_sample_image("china.jpg")
height, width, _ = np.shape(photo)
pixels = np.reshape(photo, (-1, 3))

model = KMeans(COLOURS, random_state=0).fit(pixels)

picture = Image.fromarray(model.labels_.astype(np.uint8).reshape(height, width))
picture.putpalette(model.cluster_centers_.round().astype(np.uint8).tobytes())
picture.save("quantised.png")
error = np.sqrt(model.inertia_ / pixels.size)
print(f"{len(pixels):,} pixels in {COLOURS} colours; root mean square error {error:.1f} of 255.")
