"""`spancost demo`: an agent, a stand-in for its provider, and what each of its runs cost."""
