"""One public function a command, composed from the layers below."""
