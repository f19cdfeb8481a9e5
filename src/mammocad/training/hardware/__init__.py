"""Where networks run: the device, its precision, and several devices on one fit."""
