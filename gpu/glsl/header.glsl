#version 430
layout(local_size_x = $group_size) in;

// Work groups are laid out in two dimensions only because one is too short.
#define WORK_GROUP (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x)
#define THREAD (WORK_GROUP * gl_WorkGroupSize.x + gl_LocalInvocationID.x)
