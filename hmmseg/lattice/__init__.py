"""Viterbi and forward-backward on any chain of edge scores. Arrays in, arrays out."""
