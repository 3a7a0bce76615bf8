$common
flat in uint word;
layout(location = 0) out COLOUR attached;

void main() { attached = colour(uvec4(word)); }
