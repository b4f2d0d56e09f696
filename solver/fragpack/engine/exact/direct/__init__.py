"""The direct model of the machines' room: machine by machine and slot by slot."""
