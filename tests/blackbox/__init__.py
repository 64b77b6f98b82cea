"""Tests that drive real rafthouse processes the way a user does."""
