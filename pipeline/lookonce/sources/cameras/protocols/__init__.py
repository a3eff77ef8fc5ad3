"""The ways to reach a camera, one file each. `registry` picks the one for an address."""
