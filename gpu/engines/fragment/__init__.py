"""The engines that need only fragment shaders."""
