
; Runs tiles of a job until none is left. Each thread calls this, and claims `grain` lanes at a time.
; The job's fields are those of `TileJob` in code.py. Returns the fewest ticks that a tile ran.
define i64 @drive(ptr %job, ptr %scratch) nounwind {
entry:
  %at.end = getelementptr i64, ptr %job, i64 1
  %at.grain = getelementptr i64, ptr %job, i64 2
  %at.ticks = getelementptr i64, ptr %job, i64 3
  %at.stride = getelementptr i64, ptr %job, i64 4
  %at.state = getelementptr i64, ptr %job, i64 5
  %at.rom = getelementptr i64, ptr %job, i64 6
  %at.inputs = getelementptr i64, ptr %job, i64 7
  %at.record = getelementptr i64, ptr %job, i64 8
  %end = load i64, ptr %at.end
  %grain = load i64, ptr %at.grain
  %ticks = load i64, ptr %at.ticks
  %stride = load i64, ptr %at.stride
  %state = load ptr, ptr %at.state
  %rom = load ptr, ptr %at.rom
  %inputs = load ptr, ptr %at.inputs
  %record = load ptr, ptr %at.record
  br label %claim

claim:
  %last = phi i64 [%ticks, %entry], [%fewest, %tile]
  %first = atomicrmw add ptr %job, i64 %grain monotonic
  %beyond = add i64 %first, %grain
  %stop = call i64 @llvm.umin.i64(i64 %beyond, i64 %end)
  %any = icmp ult i64 %first, %end
  br i1 %any, label %tile, label %done

tile:
  %lane = phi i64 [%first, %claim], [%next, %tile]
  %so.far = phi i64 [%last, %claim], [%fewest, %tile]
  %within = urem i64 %lane, $block
  %before = sub i64 %lane, %within
  %words = mul i64 %before, $rows
  %word = add i64 %words, %within
  %own.state = getelementptr i32, ptr %state, i64 %word
  %own.inputs = getelementptr i32, ptr %inputs, i64 %lane
  %own.record = getelementptr i32, ptr %record, i64 %lane
  %ran = call i64 @run(ptr %own.state, ptr %rom, ptr %own.inputs, ptr %own.record, ptr %scratch,
                       i64 %stride, i64 %ticks, i64 %lane) noinline
  %fewest = call i64 @llvm.umin.i64(i64 %so.far, i64 %ran)
  %next = add i64 %lane, $tile
  %more = icmp ult i64 %next, %stop
  br i1 %more, label %tile, label %claim

done:
  ret i64 %last
}
