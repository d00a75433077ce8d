"""Tables of trials: finding them, reading them as people save them, and writing them."""
