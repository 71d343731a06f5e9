"""`amdaie-doctor` asks whether this machine is ready, and whether its NPU matches the emulator."""
