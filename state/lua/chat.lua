-- The web chat of the session `op.session`: message ids in order, and a hash of the messages, its size and its title.
local order, log = prefix .. 'web:order:' .. op.session, prefix .. 'web:log:' .. op.session

local function tell_pages(kind, payload)
  local creator = redis.call('HGET', prefix .. 'web:creators', op.session) or ''
  redis.call('PUBLISH', prefix .. 'web:events', table.concat({op.session, creator, kind, payload}, '\n'))
end
