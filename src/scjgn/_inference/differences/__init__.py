"""Tests of which links and genes differ between conditions. See docs/methods/differences.md."""
