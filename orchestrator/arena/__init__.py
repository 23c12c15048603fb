"""The Arena: real bugs as cases, and the attempts at them."""
