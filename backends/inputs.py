"""What a model is given for one post."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labeler.posts import Post

Features = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class ModelInput:
    post: Post
    image_features: Features | None = None
