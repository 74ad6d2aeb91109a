# On this machine.
{}
