# Command lines, run in this folder. The cluster and standard input both hold shop.yaml.
'--version':
'nonsense':
'simulate shop.yaml':
'simulate shop.yaml -o table':
'simulate shop.yaml -o json':
'simulate - --output json':
'simulate shop.yaml --output=json --pool-label pool':
'simulate shop.yaml --fail-on-pending':
'simulate shop.yaml --apply bigger.yaml --fail-on-pending -o json':
'simulate shop.yaml urgent.yaml -o json':
'simulate shop.yaml --scale statefulset/db=0 -o json':
'simulate shop.yaml --scale default/statefulset/db=2 -o json':
'simulate shop.yaml --drain a1 --add-nodes b1=1 -o json':
'simulate shop.yaml --drain pool=b --add-nodes pool=a=1 -o json':
'simulate shop.yaml --config config/ack.yaml -o json':
'simulate --from-cluster -o json':
'simulate --from-cluster urgent.yaml --kubeconfig {kubeconfig} --context team -n default -o json':
'simulate absent.yaml':
'explain large -f shop.yaml':
'explain default/large --filename shop.yaml -o json':
'explain small -n team -o json':
'explain pod/small --namespace=team --config config/ack.yaml --output json':
'explain small --kubeconfig {kubeconfig} --context team -o json':
'explain urgent -f urgent.yaml --from-cluster -o json':
'explain urgent -f shop.yaml -f urgent.yaml -o json':
'explain absent':
'snapshot':
'snapshot - --kubeconfig {kubeconfig} --context team -n default --config config/ack.yaml':
'snapshot {folder}/cluster.json.gz':
