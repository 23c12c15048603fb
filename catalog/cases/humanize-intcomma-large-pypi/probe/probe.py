from decimal import Decimal  # noqa: F401

from answering import answer
from humanize import intcomma  # noqa: F401


class Count(int):
    pass


answer(globals())
