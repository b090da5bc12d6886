"""The workbench: a session and its log of actions, which need no browser; and the widgets over them."""
