"""Tables as publishers ship them and as people save them."""
