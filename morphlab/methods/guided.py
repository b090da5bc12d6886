"""The settings that AVM and MetaMorphs share."""

import os
from dataclasses import dataclass, field
from typing import ClassVar

from ..errors import InputError
from ..evolution import Method
from ..roi.learnt import Candidates
from ..roi.prediction import Prediction
from .terms import Term, checked_terms


@dataclass(frozen=True, kw_only=True)
class Guided(Method):
    """A model that deforms towards a predicted ROI.

    Parameters
    ----------
    roi
        How the ROI is predicted: `Candidates()`, `Bayes()`, or what `learn` gave, or the path of its file.
    terms
        Energy terms of your own to add: functions, or each as a `Term` with its weight.
    """

    roi: Prediction = field(default_factory=Candidates)
    terms: tuple[Term, ...] = ()

    solid = True
    own_terms: ClassVar[tuple[str, ...]] = ()  # each has a setting NAME_weight

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.roi, str | os.PathLike) and os.fspath(self.roi).lower().endswith(".npz"):
            object.__setattr__(self, "roi", Candidates(weights=os.fspath(self.roi)))
        if not isinstance(self.roi, Prediction):
            raise InputError(
                f"roi must be ml.Candidates(), ml.Bayes() or an .npz file from ml.learn, not {self.roi!r}"
            )
        object.__setattr__(self, "terms", checked_terms(self.terms))

    @property
    def reads_marks(self) -> bool:
        return self.roi.reads_marks
