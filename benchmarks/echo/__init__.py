"""Echo cancellation against its targets, and beside Speex and WebRTC."""
