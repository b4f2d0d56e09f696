"""Rules over several pods: the gangs of each scheduler, pod affinity and topology spread."""
