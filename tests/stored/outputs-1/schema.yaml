properties: {is_red: {type: boolean}}
