local inbox, entry = 'inbox:' .. op.session, redis.call('HGET', prefix .. 'set-aside', op.id)
if not entry then return end
redis.call('RPUSH', prefix .. inbox, entry)
redis.call('HDEL', prefix .. 'set-aside', op.id)
if redis.call('HEXISTS', leases, inbox) == 0 then announce(inbox, head_channel(inbox)) end
