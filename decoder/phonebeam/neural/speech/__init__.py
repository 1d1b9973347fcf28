"""From audio samples to an encoder's frames, for both decoders."""
