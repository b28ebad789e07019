-- Reads groups of keys, each at one moment, until it has `op.most_bytes`. An empty name in ARGV ends a group.
-- Returns how many groups it read, and their pieces. A lone key with many members, or a stream, comes without items.
local READS = {
  list = {'LRANGE', 0, -1}, hash = {'HGETALL', size = 'HLEN'}, set = {'SMEMBERS', size = 'SCARD'},
  zset = {'ZRANGE', 0, -1, 'WITHSCORES', size = 'ZCARD'},
}
local now, pieces, groups, bytes = now_ms(), {}, 0, 0

local function items_of(key, kind, is_alone)
  if kind == 'none' then return {} end
  if kind == 'string' then return {redis.call('GET', key)} end
  local read = READS[kind]
  if not read or (is_alone and read.size and redis.call(read.size, key) > op.most_members) then return false end
  return redis.call(read[1], key, unpack(read, 2))
end

for at = 3, #ARGV do
  if ARGV[at] == '' then
    groups = groups + 1
    if bytes > op.most_bytes then break end
  else
    local key = prefix .. ARGV[at]
    local kind = redis.call('TYPE', key).ok
    local items = items_of(key, kind, (at == 3 or ARGV[at - 1] == '') and ARGV[at + 1] == '')
    local lasts = kind == 'none' and -1 or redis.call('PTTL', key)
    for _, item in ipairs(items or {}) do bytes = bytes + #item + 16 end
    pieces[#pieces + 1] = {ARGV[at], kind, lasts >= 0 and now + lasts or 0, items}
  end
end
return {groups, pieces}
