; Moves whole rows between the lanes' tables and words, or the plane of a shared row.
; "Words" are 32 vectors: element g of vector j belongs to the lane at place j of group g.
; The pitch is the distance in a table from one group to the next.

; Between a row, in which a group's lanes are neighbours, and words. Each round shuffles all lanes
; as one would a pack of cards.
define void @row_to_words(ptr %row, i64 %pitch, ptr %words) $attributes {
entry:
  %one = alloca [32 x $word], align 64
  %other = alloca [32 x $word], align 64
  br label %group
group:
  %g = phi i64 [0, %entry], [%g.next, %group]
  %offset = mul i64 %g, %pitch
  %at.lanes = getelementptr i32, ptr %row, i64 %offset
  %lanes = load <32 x i32>, ptr %at.lanes, align 4
  %at.copy = getelementptr <32 x i32>, ptr %one, i64 %g
  store <32 x i32> %lanes, ptr %at.copy, align $bytes
  %g.next = add i64 %g, 1
  %groups.left = icmp ult i64 %g.next, $groups
  br i1 %groups.left, label %group, label %round
round:
  %span = phi i64 [2, %group], [%span.next, %round.end]
  %from = phi ptr [%one, %group], [%spare, %round.end]
  %spare = phi ptr [%other, %group], [%from, %round.end]
  %is.last = icmp eq i64 %span, $groups
  %to = select i1 %is.last, ptr %words, ptr %spare
  br label %pair
pair:
  %i = phi i64 [0, %round], [%i.next, %pair]
  %at.a = getelementptr $word, ptr %from, i64 %i
  %at.b = getelementptr $word, ptr %at.a, i64 16
  %a = load $word, ptr %at.a
  %b = load $word, ptr %at.b
  %both = shufflevector $word %a, $word %b, $pair $zipped
  %at.both = getelementptr $pair, ptr %to, i64 %i
  store $pair %both, ptr %at.both, align $bytes
  %i.next = add i64 %i, 1
  %pairs.left = icmp ult i64 %i.next, 16
  br i1 %pairs.left, label %pair, label %round.end
round.end:
  %span.next = shl i64 %span, 1
  br i1 %is.last, label %done, label %round
done:
  ret void
}

; This one overwrites the words.
define void @words_to_row(ptr %words, ptr %row, i64 %pitch) $attributes {
entry:
  %other = alloca [32 x $word], align 64
  br label %round
round:
  %span = phi i64 [2, %entry], [%span.next, %round.end]
  %from = phi ptr [%words, %entry], [%to, %round.end]
  %to = phi ptr [%other, %entry], [%from, %round.end]
  br label %pair
pair:
  %i = phi i64 [0, %round], [%i.next, %pair]
  %at.both = getelementptr $pair, ptr %from, i64 %i
  %both = load $pair, ptr %at.both, align $bytes
  %a = shufflevector $pair %both, $pair poison, $word $evens
  %b = shufflevector $pair %both, $pair poison, $word $odds
  %at.a = getelementptr $word, ptr %to, i64 %i
  %at.b = getelementptr $word, ptr %at.a, i64 16
  store $word %a, ptr %at.a
  store $word %b, ptr %at.b
  %i.next = add i64 %i, 1
  %pairs.left = icmp ult i64 %i.next, 16
  br i1 %pairs.left, label %pair, label %round.end
round.end:
  %span.next = shl i64 %span, 1
  %is.last = icmp eq i64 %span, $groups
  br i1 %is.last, label %group, label %round
group:
  %g = phi i64 [0, %round.end], [%g.next, %group]
  %at.copy = getelementptr <32 x i32>, ptr %to, i64 %g
  %lanes = load <32 x i32>, ptr %at.copy, align $bytes
  %offset = mul i64 %g, %pitch
  %at.lanes = getelementptr i32, ptr %row, i64 %offset
  store <32 x i32> %lanes, ptr %at.lanes, align 4
  %g.next = add i64 %g, 1
  %groups.left = icmp ult i64 %g.next, $groups
  br i1 %groups.left, label %group, label %done
done:
  ret void
}

; A row that is equal throughout each group has one plane, which holds the groups' words.
define void @load_shared_row(ptr %row, i64 %pitch, ptr %plane) $attributes {
entry:
  br label %group
group:
  %g = phi i64 [0, %entry], [%g.next, %group]
  %offset = mul i64 %g, %pitch
  %from = getelementptr i32, ptr %row, i64 %offset
  %to = getelementptr i32, ptr %plane, i64 %g
  %value = load i32, ptr %from
  store i32 %value, ptr %to
  %g.next = add i64 %g, 1
  %more = icmp ult i64 %g.next, $groups
  br i1 %more, label %group, label %done
done:
  ret void
}

define void @store_shared_row(ptr %row, i64 %pitch, ptr %plane) $attributes {
entry:
  br label %group
group:
  %g = phi i64 [0, %entry], [%g.next, %group]
  %offset = mul i64 %g, %pitch
  %from = getelementptr i32, ptr %plane, i64 %g
  %to = getelementptr i32, ptr %row, i64 %offset
  %value = load <1 x i32>, ptr %from
  %lanes = shufflevector <1 x i32> %value, <1 x i32> poison, <32 x i32> zeroinitializer
  store <32 x i32> %lanes, ptr %to, align 4
  %g.next = add i64 %g, 1
  %more = icmp ult i64 %g.next, $groups
  br i1 %more, label %group, label %done
done:
  ret void
}
