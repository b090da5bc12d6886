from . import data as data
from .cues.bayes import Bayes as Bayes
from .cues.bayes import Intensity as Intensity
from .data import phantoms as phantoms
from .errors import InputError as InputError
from .evolution import Status as Status
from .image import as_image as as_image
from .image import spacing_of as spacing_of
from .io import FileNote as FileNote
from .io import read as read
from .io import write as write
from .io import write_contours as write_contours
from .methods.avm import AVM as AVM
from .methods.metamorphs import MetaMorphs as MetaMorphs
from .metrics.compare import Comparison as Comparison
from .metrics.compare import compare as compare
from .result import Result as Result
from .segmentation import segment as segment
from .shapes.seeds import Disc as Disc
from .shapes.seeds import Mask as Mask
from .shapes.seeds import Point as Point
from .shapes.seeds import Polygon as Polygon

__version__: str
