from . import data as data
from .data import phantoms as phantoms
from .errors import InputError as InputError
from .image import as_image as as_image
from .image import spacing_of as spacing_of

__version__: str
