"""The Python API. Each command of the command line is one method, in the module of its topic.

Methods import their step when called, since the model's and Label Studio's libraries take seconds
to load and most commands need neither.
"""

from labeler.project.context import ContextMethods
from labeler.project.data import DataMethods
from labeler.project.model import ModelMethods
from labeler.project.quality import QualityMethods
from labeler.project.sampling import SamplingMethods


class Project(DataMethods, SamplingMethods, ModelMethods, ContextMethods, QualityMethods):
    """A labelling project in `folder`. The first method that writes creates it.

    Mistakes raise `LabelerError`. `progress` is called with (activity, done, total).
    """
