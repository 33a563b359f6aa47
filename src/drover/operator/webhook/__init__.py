"""The mutating webhook. Every replica of the operator serves it, leader or not."""
