"""Scores stretches of speech with one-class models. Each name is imported on first use, so that commands start fast.

>>> import pyframe
>>> pyframe.load().score("examples/rabbit.wav", "the red rabbit runs fast").status
'ok'
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
