local worker = op.token:match('^[^/]*')
if not redis.call('ZSCORE', workers, worker) then return 0 end
redis.call('HSETNX', leases, op.role, op.token)
return redis.call('HGET', leases, op.role):match('^[^/]*') == worker and 1 or 0
