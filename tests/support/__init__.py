"""What the tests share: made-up networks and videos, and real servers on loopback."""
