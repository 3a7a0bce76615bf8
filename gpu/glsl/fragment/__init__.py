"""Fragment shaders, and the textures and draws that go with them: for OpenGL 3.3 and WebGL 2."""
